"""Tables: delimited text, Excel workbooks and Parquet."""
