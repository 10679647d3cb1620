import pytest

import tfcurva


@pytest.fixture(scope="session")
def trained(learnable_store, tmp_path_factory):
    """A model_dir, and what `train` returned."""
    folder = tmp_path_factory.mktemp("run")
    settings = {
        "model": "sage",
        "fanouts": [4, 3],
        "hidden": 8,
        "epochs": 4,
        "batch_size": 100,
        "baselines": False,
        "progress": False,
    }
    return folder, tfcurva.train(learnable_store, model_dir=folder, **settings)
