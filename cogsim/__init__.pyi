from . import analysis as analysis
from . import generator as generator
from . import learner as learner
from . import lesions as lesions
from . import measures as measures
from . import tasks as tasks
from . import testing as testing
from .core.errors import CogsimError as CogsimError
from .core.task import Task as Task
from .explorer.page import explore as explore
from .generator.adapters.classifier import Classifier as Classifier
from .generator.examples import generate as generate
from .generator.mala import Mala as Mala
from .generator.sampler import Sampler as Sampler
from .generator.spiking.sampler import SpikingLangevin as SpikingLangevin
from .learner.growth import grow as grow
from .learner.network import Network as Network
from .learner.probes import probe as probe
from .learner.settings import Learner as Learner
from .lesions import lesion as lesion
from .made.model import Made as Made
from .store.models import load as load
from .study import read as read
from .study import run as run

__version__: str
