"""Files in and out.

In, by what the files hold: `matrices` (with `axes`, `scans`, `jcampdx`, `quantities` and `joining`), `screens` (with
`dream`), `contrasts`, and `networks` (with `edge_lists`). Single cells come from `containers` (`annotated`,
`cellranger`, `stored`), and their labels from `sheets` (`matching`, `guides`). All stand on `files` and `table`.

Out: `folder` makes a write whole, and `tsv`, `archive` (with `fields` and `migrations`) and `export` fill it.
"""
