"""The Spark session, the Delta tables and MLflow."""
