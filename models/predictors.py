"""The call signature that the loaded methods of every task share.

Each task narrows it in its own `methods.py`: `CutPredictor`, `SegmentPredictor`, `RestorePredictor` and
`StylizePredictor`.
"""

from typing import TYPE_CHECKING, Any, Protocol

from models.results import Result

if TYPE_CHECKING:
    from models.pictures import Picture


class Predictor[ResultT: Result = Result](Protocol):
    def __call__(self, picture: Picture, options: Any, conditioning_image: Picture | None, /) -> ResultT:
        """Run inference on one image.

        Args:
            picture: The input image.
            options: An instance of the class `Method.options`, which differs between the methods of one task.
            conditioning_image: The style reference or damage mask that `Task.conditioning` names, or None.
        """
