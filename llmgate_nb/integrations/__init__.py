"""Cases from workbooks, Parquet files, DataFrames, traces and other tools; nights in MLflow."""
