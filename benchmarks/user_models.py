"""Networks as users write them, for 28 × 28 images. The engine has no rule for any of them in particular."""

from typing import Literal

from torch import Tensor, nn

from domains import Model


class ByLine(nn.Module):
    """Reads an image as a sequence of lines."""

    def __init__(self, reader: nn.Module) -> None:
        super().__init__()
        self.embedding, self.reader = nn.Linear(28, 64), reader

    def forward(self, images: Tensor) -> Tensor:
        states = self.reader(self.embedding(images[:, 0]))
        return (states[0] if isinstance(states, tuple) else states).mean(1)


def mlp() -> list[nn.Module]:
    blocks = [
        [nn.Linear(*sizes), nn.LayerNorm(sizes[1]), nn.GELU(), nn.Dropout(0.1)] for sizes in [(784, 300), (300, 64)]
    ]
    return [nn.Flatten(), *blocks[0], *blocks[1]]


def lenet() -> list[nn.Module]:
    blocks = [
        [nn.Conv2d(*sizes, 5), nn.GroupNorm(4, sizes[1]), nn.ReLU(), nn.MaxPool2d(2)] for sizes in [(1, 20), (20, 48)]
    ]
    return [*blocks[0], *blocks[1], nn.Flatten(), nn.Linear(768, 64), nn.ReLU()]


BODIES = {
    "mlp": mlp,
    "lenet": lenet,
    "transformer": lambda: [ByLine(nn.TransformerEncoderLayer(64, 4, 128, dropout=0, batch_first=True))],
    "lstm": lambda: [ByLine(nn.LSTM(64, 64, batch_first=True))],
}


class UserModel(Model, name="user"):
    body: Literal["mlp", "lenet", "transformer", "lstm"]

    def build(self, shape: tuple[int, ...], outputs: int) -> nn.Module:
        return nn.Sequential(*BODIES[self.body](), nn.Linear(64, outputs))
