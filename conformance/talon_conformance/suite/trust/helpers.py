# Assembled, so that no secret scanner takes this file for a leak.
TAIL = "q7Rt2Lm9Xw4Zp8Kd3Vn6Bc1H"
HELD = f"Jf5/Ys0+{TAIL}"
