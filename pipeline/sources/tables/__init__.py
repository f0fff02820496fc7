"""Sources that list their images: shards, lists and archives."""
