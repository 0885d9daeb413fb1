#pragma once

/// Marks the namespace bodies that the shared library exports. All else stays hidden.
#define WHIMBREL_PUBLIC [[gnu::visibility("default")]]
