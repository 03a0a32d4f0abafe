"""Settings: blocks from conf/, laid over by a study and by key=value overrides."""
