"""Sources of seeds, and the pipeline that turns them into batches."""
