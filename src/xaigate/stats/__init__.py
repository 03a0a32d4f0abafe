"""Classification scores, intervals and paired tests."""
