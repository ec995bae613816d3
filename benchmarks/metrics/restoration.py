"""The metrics that the Restore tab shows for a repair of synthetic damage."""

import numpy as np

from benchmarks.metrics.registry import METRICS
from benchmarks.metrics.similarity import compute_psnr, compute_ssim
from models.imaging.morphology import compute_bounding_box
from models.pictures import Picture
from models.restore.result import Restoration


def format_repair_metrics(original: Picture, restoration: Restoration) -> dict[str, str]:
    """Format the PSNR in the damage mask and the SSIM in its bounding box, keyed by label.

    LPIPS is omitted, so that the user doesn't wait for another network to load.
    """
    target = np.asarray(original.rgb)
    prediction = np.asarray(restoration.repaired.rgb)
    damage_mask = restoration.hole
    left, top, right, bottom = compute_bounding_box(damage_mask)
    psnr = compute_psnr(target[damage_mask], prediction[damage_mask])
    ssim = compute_ssim(target[top:bottom, left:right], prediction[top:bottom, left:right])
    return {METRICS["hole_psnr"].title: f"{psnr:.1f} dB", "SSIM around it": f"{ssim:.3f}"}
