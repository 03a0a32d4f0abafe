"""Models from elsewhere, made to take and give what xaigate's own do."""
