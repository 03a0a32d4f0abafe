"""From the files under a root to labelled cases with their masks."""
