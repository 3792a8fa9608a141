"""What an adapter needs of the core beyond its users' names. These may change in any release."""

from mlw_plugins.common import privacy
from mlw_plugins.common.checks import check_keywords
from mlw_plugins.common.errors import require
from mlw_plugins.common.plain import to_plain
from mlw_plugins.common.urls import without_secrets
from mlw_plugins.common.words import printable, quoted, share_text, told_apart, value_text
from mlw_plugins.encoding.columns import column_label
from mlw_plugins.jobs.discovery import draft_from
from mlw_plugins.jobs.tables import file_name
from mlw_plugins.methods import METHODS
from mlw_plugins.permutation.significance import fewest_permutations
from mlw_plugins.present.overview import overview_lines
from mlw_plugins.present.pages.overview import overview_page
from mlw_plugins.present.pictures import as_pictures
from mlw_plugins.present.runs import listing
from mlw_plugins.present.view import Cell, Finding, Series
from mlw_plugins.runtime import metrics
from mlw_plugins.sources.contexts import TIME_PARTS
from mlw_plugins.storage.atomic import replacing

__all__ = [
    "METHODS",
    "TIME_PARTS",
    "Cell",
    "Finding",
    "Series",
    "as_pictures",
    "check_keywords",
    "column_label",
    "draft_from",
    "fewest_permutations",
    "file_name",
    "listing",
    "metrics",
    "overview_lines",
    "overview_page",
    "printable",
    "privacy",
    "quoted",
    "replacing",
    "require",
    "share_text",
    "to_plain",
    "told_apart",
    "value_text",
    "without_secrets",
]
