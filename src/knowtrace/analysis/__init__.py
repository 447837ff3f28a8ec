"""Questions about models and logs."""
