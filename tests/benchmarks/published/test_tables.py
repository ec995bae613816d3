from benchmarks.published.tables import get_published_table, published_tables


def get_table_row(key, name):
    cells = get_published_table(key).cells
    return cells.set_index(cells.columns[0]).loc[name].to_dict()


def test_tables_have_unique_keys_and_rows_and_hold_only_strings():
    tables = published_tables()
    assert len({table.key for table in tables}) == len(tables)
    for table in tables:
        assert table.key.startswith(f"paper{table.paper}-")
        assert table.task in {"cut", "segment", "restore", "stylize", "study", "settings"}
        assert table.cells.iloc[:, 0].is_unique
        assert all(isinstance(cell, str) for cell in table.cells.to_numpy().flat)


def test_cells_keep_printed_form_and_are_empty_if_unknown():
    assert get_table_row("paper1-table3", "Paper 1") == {"SSIM": "0.778", "LPIPS": "0.392", "FID": "230.165"}
    assert get_table_row("paper1-table4", "Paper 1")["Overall score"] == "4.20"
    assert get_table_row("paper1-table8", "Without the contrastive loss")["LPIPS"] == "0.400"
    assert get_table_row("paper1-table9", "Without row strips")["FID"] == "234.402"
    assert get_table_row("paper2-generation", "Fashion-MNIST") == {"PSNR": "", "SSIM": "0.90", "FID": "33.5"}
    assert get_table_row("paper3-table7", "Paper 3")["FID"] == "17.6 ± 0.2"
