"""Paid calls: the endpoint client, job-wide limits, the ledger and the fan-out."""
