"""What the jobs do for links alone: ranking, its baselines, and the search for the best targets."""
