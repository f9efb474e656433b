"""Excel workbooks, streamed a block of rows at a time. All above a `Grid` of cells serves xls files too.

The XML is scanned here because no library fits. calamine holds a sheet whole in memory, and shows neither number
formats nor a formula that was never calculated. openpyxl is about ten times as slow, and reads no Strict Open XML.
"""
