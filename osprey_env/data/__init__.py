"""Games as data: records, and arrays for offline learning."""
