"""Python wrappers of the C kernel, and the only code that uses cffi.

Each wrapper passes C buffers of the right type, shape and size. For DTW, `barkpad.dtw` first
validates the values and that the sequences have the same dimensions.
"""

from barkpad.kernel.binding import get_instruction_set, list_instruction_sets
from barkpad.kernel.convolution import Convolution, ConvolutionStack

__all__ = ["Convolution", "ConvolutionStack", "get_instruction_set", "list_instruction_sets"]
