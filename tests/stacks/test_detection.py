"""torchvision's detection models, whose shapes depend on scores at every stage."""

import pytest
import torch
from PIL import Image
from torchvision.io import decode_png, read_file
from torchvision.models import detection

from ..simulation.refusals import refused
from .sampling import slow

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.memtrack(baseline=False)]
MODELS = (
    *("fasterrcnn_resnet50_fpn", "maskrcnn_resnet50_fpn", "keypointrcnn_resnet50_fpn"),
    *("retinanet_resnet50_fpn", "fcos_resnet50_fpn", "ssd300_vgg16"),
)


def build(name):
    sizes = {} if name.startswith("ssd") else {"min_size": 320, "max_size": 320}
    with torch.device("cuda"):
        return getattr(detection, name)(weights=None, weights_backbone=None, num_classes=3, **sizes)


def batch():
    target = {
        "boxes": torch.tensor([[10.0, 20, 150, 200], [100, 90, 300, 310]]),
        "labels": torch.tensor([1, 2]),
        "masks": torch.ones(2, 320, 320, dtype=torch.uint8),
        "keypoints": torch.tensor([120.0, 120, 1]).repeat(2, 17, 1),
    }
    images = [torch.rand(3, 320, 320).cuda() for _ in range(2)]
    return images, [{key: value.cuda() for key, value in target.items()} for _ in images]


@pytest.mark.parametrize("name", [pytest.param(name, marks=[slow] * ("keypoint" in name)) for name in MODELS])
@pytest.mark.mem_simulate("cuda", assume="balanced")
def test_training_reaches_every_weight_and_inference_keeps_all_it_may(name):
    model, (images, targets) = build(name), batch()
    sum(model(images, targets).values()).backward()
    assert all(each.grad is not None for each in model.parameters() if each.requires_grad)
    with torch.no_grad():
        found = model.eval()(images)
    limit = getattr(model, "roi_heads", model).detections_per_img
    assert [len(each["boxes"]) for each in found] == [limit] * 2


@pytest.mark.mem_simulate("cuda", assume="worst")
def test_the_box_head_sees_as_many_proposals_as_it_samples():
    model, rows = build(MODELS[0]), []
    model.roi_heads.box_head.register_forward_pre_hook(lambda module, args: rows.append(len(args[0])))
    model(*batch())
    assert rows == [2 * model.roi_heads.fg_bg_sampler.batch_size_per_image]


@pytest.mark.mem_simulate("cuda")
def test_with_no_assumption_it_names_the_line_and_the_argument():
    with refused(r'(?s)torchvision/ops/boxes\.py:\d+.*assume="balanced"'):
        build(MODELS[0])(*batch())


@pytest.mark.mem_simulate("cuda")
def test_an_image_is_decoded_for_real(tmp_path):
    Image.new("RGB", (40, 30), (7, 8, 9)).save(tmp_path / "a.png")
    image = decode_png(read_file(str(tmp_path / "a.png"))).cuda()
    assert (image.shape, image[:, 0, 0].tolist()) == ((3, 30, 40), [7, 8, 9])
