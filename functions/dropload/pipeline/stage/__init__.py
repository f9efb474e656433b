"""The stage that reads drops into typed Parquet in the bucket."""
