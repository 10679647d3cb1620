"""What can be predicted: one file for each task. Planning a run needs no TensorFlow, which loads on first use."""

from tfcurva.tasks import edge_labels, label_file, links, rows, vertices  # noqa: F401  Each registers its task.
