"""How well words were read."""

from edgekit.report.tables import print_table
from edgekit.report.text import percent
from edgekit.words.scoring import WordScores


def print_word_scores(scores: WordScores, data: str) -> None:
    low, high = scores.interval
    rows = [
        ("word accuracy", percent(scores.word_accuracy), f"{low:.1%} to {high:.1%}"),
        ("character error rate", percent(scores.character_error_rate), ""),
    ]
    print_table(f"Words of {data}: {scores.images:,} images", ("", "", "95% interval"), rows)
    if mistakes := [(each.name, each.true, each.read) for each in scores.surest_mistakes]:
        print_table("The surest mistakes", ("Image", "Is", "Read as"), mistakes, 3)
