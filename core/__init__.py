"""What every layer shares: errors, files, pixels and distances."""
