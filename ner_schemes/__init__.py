"""Named-entity scoring under the four SemEval-2013 schemes."""

from ner_schemes.core.converters import spans_from_mentions, spans_from_tags
from ner_schemes.core.counts import Counts
from ner_schemes.core.scoring import count, score
from ner_schemes.core.version import VERSION as __version__
