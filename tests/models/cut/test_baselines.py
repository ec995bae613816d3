"""The paper-cut baselines, including the Stable Diffusion path of the diffusion method."""

import json

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from models.baselines.options import DiffusionOptions
from models.cut.baselines.stable_diffusion import (
    DEFAULT_BASE_PIPELINE,
    StableDiffusionPredictor,
    _parse_source,
    list_sources,
)
from models.errors import UserError
from models.pictures import Picture
from models.registry import find_method, list_methods


@pytest.mark.parametrize("method", list_methods("cut", "baseline"), ids=lambda method: method.name)
def test_baseline_renders_subject_red_on_white(method, horse, horse_cut):
    subject_mask = np.asarray(horse.rgb)[..., 0] < 128
    photo = Picture("horse", ImageOps.colorize(horse.rgb.convert("L"), "saddlebrown", "whitesmoke"))
    result = method.load()(photo, method.options(), Picture("style", horse_cut.render_preview((1, 1))))
    red, green, _ = np.moveaxis(np.asarray(result.render_aligned(horse.view.size)).astype(int), 2, 0)
    assert (red - green > 90)[subject_mask].mean() > 0.3
    assert (green > 200)[~subject_mask].mean() > 0.93


def test_diffusion_output_is_determined_by_seed(horse):
    predictor = find_method("cut", "diffusion").load()
    first, repeated, reseeded = (predictor(horse, DiffusionOptions(seed=seed)).image.tobytes() for seed in (1, 1, 2))
    assert first == repeated
    assert first != reseeded


@pytest.fixture(scope="module")
def diffusers_directory(tmp_path_factory):
    """A Stable Diffusion pipeline in `pipeline` and a ControlNet in `control`, both tiny and randomly initialized."""
    import diffusers
    import transformers

    directory = tmp_path_factory.mktemp("diffusers")
    torch.manual_seed(0)
    block_config = {"layers_per_block": 1, "norm_num_groups": 4}
    unet = diffusers.UNet2DConditionModel(
        down_block_types=("DownBlock2D",) * 2,
        up_block_types=("UpBlock2D",) * 2,
        block_out_channels=(8, 8),
        cross_attention_dim=8,
        sample_size=64,
        **block_config,
    )
    vae = diffusers.AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(4,) * 4,
        **block_config,
    )
    (directory / "vocab.json").write_text(json.dumps({"<|startoftext|>": 0, "<|endoftext|>": 1}))
    (directory / "merges.txt").write_text("#version: 0.2\n")
    text_config = transformers.CLIPTextConfig(
        bos_token_id=0,
        eos_token_id=1,
        vocab_size=2,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
    )
    diffusers.StableDiffusionImg2ImgPipeline(
        vae=vae,
        text_encoder=transformers.CLIPTextModel(text_config),
        tokenizer=transformers.CLIPTokenizer.from_pretrained(directory, model_max_length=77),
        unet=unet,
        scheduler=diffusers.DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    ).save_pretrained(directory / "pipeline")
    controlnet = diffusers.ControlNetModel.from_unet(unet, conditioning_embedding_out_channels=(4, 4, 4, 4))
    for parameter in controlnet.parameters():
        parameter.data.normal_(0, 0.3)  # Its output layers are initialized to zero, and would have no effect.
    controlnet.save_pretrained(directory / "control")
    return directory


def test_diffusion_loads_stable_diffusion_and_controlnet(diffusers_directory, run_cli, examples_directory, tmp_path):
    input_path = examples_directory / "horse.png"
    output_path = tmp_path / "out.png"

    def run_diffusion(checkpoint):
        run_cli("cut", input_path, "-o", output_path, "--method", "diffusion", "--steps", 2, "--checkpoint", checkpoint)
        with Image.open(output_path) as image:
            return np.asarray(image)

    base_output = run_diffusion(diffusers_directory / "pipeline")
    controlnet_output = run_diffusion(f"{diffusers_directory}/control+{diffusers_directory}/pipeline")
    with Image.open(input_path) as input_image:
        assert base_output.shape[:2] == (input_image.height, input_image.width)
    assert (base_output != controlnet_output).any()


def test_stable_diffusion_rejects_safety_filtered_image(diffusers_directory, horse):
    predictor = StableDiffusionPredictor(str(diffusers_directory / "pipeline"))
    predictor.pipeline.run_safety_checker = lambda images, *_: (torch.zeros_like(images), [True])
    with pytest.raises(UserError, match="safety checker blocked the result for seed 7"):
        predictor(horse.downsample_to(64), DiffusionOptions(seed=7, steps=2))


def test_stable_diffusion_rejects_black_image_without_safety_flag(diffusers_directory, horse):
    predictor = StableDiffusionPredictor(str(diffusers_directory / "pipeline"))
    predictor.pipeline.run_safety_checker = lambda images, *_: (torch.full_like(images, -1), None)
    with pytest.raises(UserError, match="all-black image"):
        predictor(horse.downsample_to(64), DiffusionOptions(steps=2))


def test_controlnet_source_implies_default_pipeline(diffusers_directory):
    source = str(diffusers_directory / "control")
    assert _parse_source(source) == (DEFAULT_BASE_PIPELINE, source)
    assert list_sources(source) == [DEFAULT_BASE_PIPELINE, source]
