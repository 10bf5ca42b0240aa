"""The ledger holds long work as rows: model calls (jobs) and operations, with the workers that do them."""
