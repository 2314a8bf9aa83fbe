"""From a file to a table.

Its lines (`page`, `workbook`), where its numbers lie (`sections`, `formats`, `layout`), the numbers (`block`) and
their names (`labels`), or all cells as `text`. `words` and `numerals` say what headings and cells mean.
"""
