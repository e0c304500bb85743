"""Cases from workbooks, Parquet files and DataFrames."""
