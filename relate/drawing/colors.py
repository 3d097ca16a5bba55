"""The colours of every plot."""

#: Okabe and Ito's colours, which stay apart under every common colour blindness.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
EDGE_COLOR = COLORS[0]
TARGET_COLOR = COLORS[1]
NODE_COLOR = "#222222"
DARK_GREY = "#4D5560"
GREY = "#B0B5BC"
PALE_GREY = "#DDE1E7"
#: For ordered values, from low to high; and for a step up and down. The page has the same.
ORDERED_COLORS = ("#E8B400", "#4FB06D", "#2A788E", "#440154")
UP_COLOR, DOWN_COLOR = "#C23B4B", "#1A8A80"
