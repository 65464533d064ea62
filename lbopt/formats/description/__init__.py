"""Models as YAML or JSON documents that a person can write."""
