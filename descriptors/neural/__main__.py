"""Download and convert models ahead of use: `python -m lookalike.descriptors.neural meaning`."""

import sys

from ...core.errors import LookalikeError
from ...core.progress import Progress
from ..specs import canonical_spec, expand_specs, parse_descriptor

if __name__ == "__main__":
    try:
        for spec in expand_specs(sys.argv[1:]):
            descriptor = parse_descriptor(spec).pinned()
            with Progress(None) as progress:
                descriptor.preload(progress)
            print(canonical_spec(spec, descriptor))
    except LookalikeError as error:
        sys.exit(str(error))
