#pragma once

// Transforms from an encoded picture to a network's input, after those of torchvision. A picture
// is u8[height,width,channels], with one to four channels.

#include "whimbrel/ops/vision_codecs.h"
#include "whimbrel/ops/vision_geometry.h"
#include "whimbrel/ops/vision_pixels.h"
#include "whimbrel/ops/vision_warps.h"
