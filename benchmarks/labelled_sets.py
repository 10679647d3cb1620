"""The public graphs with labelled vertices, and how each is imported from its publishers' own files."""

import contextlib
import io
from pathlib import Path
from typing import NamedTuple

from absl import flags

from tfcurva.cli.main import main as run_command

DATA = flags.DEFINE_string("data", None, "The directory with a folder for each data set.", required=True)


class LabelledSet(NamedTuple):
    folder: str
    import_flags: str
    score: str = "accuracy"
    has_split_column: bool = False


def _planetoid(name: str, more_flags: str = "") -> LabelledSet:
    return LabelledSet("planetoid", f"--dataset={name} --root=. {more_flags}")


def _webkb(name: str) -> LabelledSet:
    tables = "--edges=out1_graph_edges.txt --nodes=out1_node_feature_label.txt"
    return LabelledSet(f"webkb/{name}", f"{tables} --split_file={name}_split_0.6_0.2_0.npz")


_TWITCH = "--edges=ENGB_edges.csv --nodes=ENGB_target.csv --id_column=new_id --label_column=mature"
_TOLOKERS = "--edges=tolokers.npz --nodes=nodes.tsv.gz --label_column=banned --split_file=tolokers.npz"
_ACM = (
    "--nodes=paper=p_label.txt --label_column=1 --edges=paper:by:author=pa.txt --edges=paper:on:subject=ps.txt "
    "--feature_file=p_feat.npz --split_file=train=train_60.npy --split_file=val=val_60.npy "
    "--split_file=test=test_60.npy"
)
# Twitch, Tolokers and ACM list each undirected edge once. The sets named `one-way` leave them so.
SETS = {
    "cora": _planetoid("cora"),
    "citeseer": _planetoid("citeseer"),
    "pubmed": _planetoid("pubmed"),
    "cora-no-features": _planetoid("cora", "--ignore_columns=feature"),
    "linqs-cora": LabelledSet(
        "linqs-cora", "--edges=cora.cites --nodes=cora.content.gz --label_column=-1 --undirected"
    ),
    "cornell": _webkb("cornell"),
    "texas": _webkb("texas"),
    "wisconsin": _webkb("wisconsin"),
    "twitch": LabelledSet("twitch-engb", f"{_TWITCH} --undirected", "roc_auc"),
    "twitch-one-way": LabelledSet("twitch-engb", _TWITCH, "roc_auc"),
    "tolokers": LabelledSet("tolokers", f"{_TOLOKERS} --undirected", "roc_auc"),
    "tolokers-one-way": LabelledSet("tolokers", _TOLOKERS, "roc_auc"),
    "acm": LabelledSet("acm", f"{_ACM} --undirected"),
    "acm-one-way": LabelledSet("acm", _ACM),
    "imdb": LabelledSet("hgb-imdb", "--dataset=hgb-imdb --root=.", "f1"),
    "molbace-atoms": LabelledSet("ogb/ogbg_molbace", "--dataset=ogbg-molbace --root=.", "roc_auc"),
    "us-counties": LabelledSet("us-counties", "--edges=edges.csv --nodes=nodes.csv --undirected", "r2", True),
    "facebook-pages": LabelledSet(
        "facebook-pages", "--edges=edges.csv.gz --nodes=nodes.csv --undirected", "accuracy", True
    ),
}


def import_set(name: str, out: Path) -> None:
    """Gives a set without splits the ones that `train` would draw, so that other models can use them too."""
    labelled = SETS[name]
    folder = Path(DATA.value, labelled.folder)
    if not folder.is_dir():
        raise SystemExit(f"{folder} is missing, and benchmarks download nothing.")
    words = ["import", *labelled.import_flags.split(), f"--out={out.resolve()}"]
    if not labelled.has_split_column and not any(word.startswith(("--dataset", "--split_file")) for word in words):
        words.append("--split_by_key")
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        run_command(words)
