"""Models as users write them. A new process imports this to load them."""

import keras

import tfcurva
import tfcurva.tf as gt


def batches(store, layout, batch_size=64):
    transform = gt.MultiHopFeatureLabelTransform(
        [[0], [0]], [4, 3], "label", 4, False, "feature", layout=layout, graph=store
    )
    return gt.dataset_pipeline(
        gt.VertexDataset, transform.transform, split="train", repeat=False, batch_size=batch_size, seed=0
    )


@keras.saving.register_keras_serializable(package="tests")
class Classifier(gt.Supervised):
    def __init__(self, fanouts, classes, **kwargs):
        super().__init__(**kwargs)
        self.levels = gt.BipartiteTransform(fanouts)
        self.inner, self.outer = gt.SAGELayer(16, activation="relu", dropout_rate=0.1), gt.SAGELayer(classes)

    def encoder(self, features):
        hops = self.outer(self.inner(self.levels.transform({**features, "feature": features["dense"]})))
        return hops[-1]["src_feature"][:, 0]


def functional_model(element_spec):
    inputs = {
        name: keras.Input(spec.shape[1:], dtype=spec.dtype.name, name=name) for name, spec in element_spec[0].items()
    }
    hops = tfcurva.SAGELayer(16, "meanpool", activation="relu", normalization=keras.layers.LayerNormalization())(inputs)
    model = keras.Model(inputs, tfcurva.SAGELayer(4)(hops)[-1]["src_feature"][:, 0])
    model.compile(
        keras.optimizers.Adam(0.03), keras.losses.CategoricalCrossentropy(from_logits=True), metrics=["accuracy"]
    )
    return model


CONFIG = {"vertex_type": [0], "metapath": [[0], [0]], "fanouts": [4, 3], "label_name": "label", "label_dim": 4}
CONFIG |= {"dense_feature_names": ["feature"], "dense_feature_dims": 16}
PREDICTED = [5, 3, 1999]


class Papers(tfcurva.BaseInputs):
    def train_data(self):
        transform = gt.MultiHopFeatureLabelTransform(**self.config)
        return gt.dataset_pipeline(gt.VertexDataset, transform.transform, **self.config)

    def evaluate_data(self):
        transform = gt.MultiHopFeatureLabelTransform(**self.config)
        return gt.dataset_pipeline(lambda **_: gt.TensorDataset(list(range(200))), transform.transform, **self.config)

    def predict_data(self):
        transform = gt.MultiHopFeatureTransform(**self.config)
        return gt.dataset_pipeline(
            lambda **_: gt.TensorDataset(PREDICTED),
            lambda ids: {"features": transform.transform(ids), "target": ids},
            **self.config,
        )
