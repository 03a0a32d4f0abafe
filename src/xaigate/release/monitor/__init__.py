"""Re-checks every champion when it changes and on a schedule, and acts on failures."""
