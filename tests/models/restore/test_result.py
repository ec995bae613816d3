def test_merge_with_previous_keeps_confidence_of_both_holes(erase_and_restore, create_square_mask, cloth_pixels):
    first = erase_and_restore(cloth_pixels, create_square_mask(cloth_pixels.shape, top=10, left=20, size=20))
    second = erase_and_restore(cloth_pixels, create_square_mask(cloth_pixels.shape, top=20, left=20, size=20))
    merged = second.merge_with_previous(first)
    assert merged.report.filled_pixels == 600
    assert (merged.confidence == [*first.confidence[:200], *second.confidence]).all()
