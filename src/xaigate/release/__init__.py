"""The gate, the ledger of promotions, and the monitor."""
