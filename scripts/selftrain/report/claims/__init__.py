"""The claims ledger: rules that turn cubes into verdicts."""
