# The stable interface. Type checkers read this list, and `__init__.py` loads its names on demand.

from veilmine.api.confirm import confirm as confirm
from veilmine.api.evaluation import evaluate as evaluate
from veilmine.api.itemsets import association_rules as association_rules
from veilmine.api.itemsets import frequent_itemsets as frequent_itemsets
from veilmine.api.learn import learn as learn
from veilmine.api.learn import merge as merge
from veilmine.api.load import load as load
from veilmine.api.schema import draft_schema as draft_schema
from veilmine.datasets.poker import generate_poker as generate_poker
from veilmine.datasets.quest import generate_quest as generate_quest
from veilmine.density.model import Model as Model
from veilmine.density.query.inference import Estimate as Estimate
from veilmine.errors import InputError as InputError
from veilmine.errors import RefusedError as RefusedError
from veilmine.errors import VeilmineError as VeilmineError
from veilmine.errors import VeilmineWarning as VeilmineWarning
from veilmine.federation.runs.pooled_sums import Learned as Learned
from veilmine.federation.site import Site as Site
from veilmine.itemsets.results.patterns import Itemset as Itemset
from veilmine.itemsets.results.patterns import Itemsets as Itemsets
from veilmine.itemsets.results.patterns import Rule as Rule
from veilmine.itemsets.results.patterns import Rules as Rules
from veilmine.itemsets.results.scores import Evaluation as Evaluation
from veilmine.itemsets.results.scores import Score as Score
from veilmine.motifs.finding import find_motifs as find_motifs
from veilmine.motifs.page import plot_motifs as plot_motifs
from veilmine.motifs.results import Motifs as Motifs
from veilmine.motifs.results import Pattern as Pattern
from veilmine.motifs.results import Tradeoff as Tradeoff
from veilmine.privacy.closeness.audit import audit as audit
from veilmine.privacy.closeness.compare import compare as compare
from veilmine.privacy.closeness.protect import protect as protect
from veilmine.privacy.dp.ledger import Ledger as Ledger
from veilmine.report.plots.evaluation import plot_evaluation as plot_evaluation
from veilmine.report.writing import write_report as write_report
from veilmine.sequences.finding import find_sequences as find_sequences
from veilmine.sequences.results import EventSequence as EventSequence
from veilmine.sequences.results import Sequences as Sequences
from veilmine.series.places import Occurrence as Occurrence
from veilmine.shapes.finding import find_shapes as find_shapes
from veilmine.shapes.page import plot_shapes as plot_shapes
from veilmine.shapes.results import Shape as Shape
from veilmine.shapes.results import Shapes as Shapes
from veilmine.shapes.results import Unusual as Unusual

__version__: str
