"""The rules that all formats share for telling rows of data from headers, footers and totals."""
