"""A position as a picture. It needs no display, and no font but Pillow's own."""

import functools
import io
import math
from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageColor, ImageDraw, ImageFont

from osprey_env.core.one_game.game import Game, View
from osprey_env.core.ruleset.notation import face_of, is_red
from osprey_env.rendering.scene import Seat, headline, seats_of

SIZE = WIDTH, HEIGHT = 960, 640
_CARD_WIDTH, _CARD_HEIGHT = 56, 80
_WIDEST_HAND = 5  # A larger hand takes two rows, so that each card's rank can be read.
_SUPERSAMPLING = 4  # Cards are drawn this many times larger and then shrunk, to smooth their edges.
_BACKGROUND, _FELT, _RIM, _TEXT, _GOLD = "#14231d", "#1d6b48", "#5b3a1e", "#eef3ea", "#ffd35c"
_TABLE_WIDTH, _TABLE_HEIGHT = 500, 190  # The table's cards must fit in this area.

_BOTTOM, _TOP = (480, 530), (480, 120)
_SEAT_CENTRES = {  # For each number of players, the seats run clockwise from seat 0.
    2: (_BOTTOM, _TOP),
    3: (_BOTTOM, (250, 130), (710, 130)),
    4: (_BOTTOM, (125, 320), _TOP, (835, 320)),
    5: (_BOTTOM, (125, 360), (300, 125), (660, 125), (835, 360)),
    6: (_BOTTOM, (135, 440), (135, 200), _TOP, (825, 200), (825, 440)),
}


def draw_picture(position: Game | View, names: Sequence[str] | None = None) -> Image.Image:
    picture = Image.new("RGB", SIZE, _BACKGROUND)
    pen = ImageDraw.Draw(picture)
    pen.rounded_rectangle((8, 44, WIDTH - 8, HEIGHT - 8), 110, _FELT, _RIM, 10)
    pen.text((WIDTH / 2, 23), headline(position), _TEXT, _font(18), "mm")
    _draw_table(picture, position.table)
    for seat, place in zip(
        seats_of(position, names), _SEAT_CENTRES[position.rules.players], strict=True
    ):
        _draw_seat(picture, seat, *place)
    return picture


def as_png(position: Game | View) -> bytes:
    draw_picture(position).save(file := io.BytesIO(), "png")
    return file.getvalue()


def is_picture(path: Path) -> bool:
    """Whether an image shows the table that `draw_picture` draws, perhaps in fewer colours."""
    with Image.open(path) as image:
        if image.size != SIZE:
            return False
        row = image.crop((0, HEIGHT // 2, 20, HEIGHT // 2 + 1)).convert("RGB").tobytes()
    return all(
        math.dist(row[3 * x : 3 * x + 3], ImageColor.getrgb(colour)) < 16
        for x, colour in ((2, _BACKGROUND), (12, _RIM), (19, _FELT))
    )


def _draw_table(picture: Image.Image, cards: Sequence[int]) -> None:
    rows = min(math.ceil(len(cards) / 8), 4)
    for row in range(rows):
        in_a_row = math.ceil(len(cards) / rows)
        row_gap = min(_CARD_HEIGHT + 6, (_TABLE_HEIGHT - _CARD_HEIGHT) / max(rows - 1, 1))
        middle = 342 + (row - (rows - 1) / 2) * row_gap
        _draw_row(picture, cards[row * in_a_row :][:in_a_row], WIDTH / 2, middle, _TABLE_WIDTH)


def _draw_seat(picture: Image.Image, seat: Seat, x: int, y: int) -> None:
    behind = len(seat.cards) // 2 if len(seat.cards) > _WIDEST_HAND else 0
    _draw_row(picture, seat.cards[:behind], x, y - 36, 190)
    _draw_row(picture, seat.cards[behind:], x, y + 4 * bool(behind), 190)
    pen = ImageDraw.Draw(picture)
    name = seat.name if len(seat.name) <= 22 else f"...{seat.name[-19:]}"
    title = f"{name} to move" if seat.is_to_move else name
    pen.text((x, y + 54), title, _GOLD if seat.is_to_move else _TEXT, _font(16), "mm")
    margin = pen.textlength(seat.notes(), _font(13)) / 2 + 22  # This keeps long notes on the felt.
    pen.text((min(max(x, margin), WIDTH - margin), y + 73), seat.notes(), _TEXT, _font(13), "mm")


def _draw_row(
    picture: Image.Image, cards: Sequence[int | None], x: float, y: float, max_width: int
) -> None:
    stride = min(_CARD_WIDTH + 6, (max_width - _CARD_WIDTH) / max(len(cards) - 1, 1))
    for place, card in enumerate(cards):
        left = x + (place - (len(cards) - 1) / 2) * stride - _CARD_WIDTH / 2
        picture.paste(_sprite(card), (round(left), round(y - _CARD_HEIGHT / 2)), _sprite(card))


@functools.cache
def _sprite(card: int | None) -> Image.Image:
    width, height = _CARD_WIDTH * _SUPERSAMPLING, _CARD_HEIGHT * _SUPERSAMPLING
    sprite = Image.new("RGBA", (width, height))
    pen = ImageDraw.Draw(sprite)
    pen.rounded_rectangle((0, 0, width - 1, height - 1), 24, "#fffdf6", "#55524a", 3)
    if card is None:
        pen.rounded_rectangle((16, 16, width - 17, height - 17), 14, "#274b8f")
        pen.rounded_rectangle((36, 36, width - 37, height - 37), 8, outline="#9db4e0", width=5)
    else:
        (rank, suit), ink = face_of(card), "#c2202a" if is_red(card) else "#1b1b1f"
        pen.text((16, 8), rank, ink, _font(80), stroke_width=2, stroke_fill=ink)
        _draw_suit(pen, suit, 42, 128, 24, ink)
        _draw_suit(pen, suit, 134, 222, 66, ink)
    return sprite.resize((_CARD_WIDTH, _CARD_HEIGHT), Image.Resampling.LANCZOS)


def _draw_suit(
    pen: ImageDraw.ImageDraw, suit: str, x: float, y: float, size: float, ink: str
) -> None:
    def fill(points: Sequence[tuple[float, float]]) -> None:
        pen.polygon([(x + size * right, y + size * down) for right, down in points], ink)

    angles = [step * math.tau / 60 for step in range(60)]
    heart = [(0.95 * math.sin(angle) ** 3, _heart_depth(angle)) for angle in angles]
    if suit == "♦":
        fill([(0, -1), (0.75, 0), (0, 1), (-0.75, 0)])
    elif suit == "♥":
        fill(heart)
    elif suit == "♠":
        fill([(0.9 * right, -0.9 * down - 0.1) for right, down in heart])
    else:
        for right, down in ((0, -0.52), (-0.47, 0.2), (0.47, 0.2)):
            fill([(right + 0.45 * math.cos(at), down + 0.45 * math.sin(at)) for at in angles])
    if suit in "♠♣":
        fill([(0, -0.4), (0.1, 0.6), (0.35, 1), (-0.35, 1), (-0.1, 0.6)])


def _heart_depth(angle: float) -> float:
    """The heart curve's y, 13 cos t - 5 cos 2t - 2 cos 3t - cos 4t, scaled and pointing down."""
    harmonics = zip((13, -5, -2, -1), (1, 2, 3, 4), strict=True)
    return -sum(weight * math.cos(n * angle) for weight, n in harmonics) / 16 - 0.08


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    return ImageFont.load_default(size)
