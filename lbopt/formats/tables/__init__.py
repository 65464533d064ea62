"""Models as tables with one row per transition: CSV, TSV, xlsx and data frames."""
