"""Operations that share state, and rounds that play them on subjects that no other round has used.

No outcome is written down here. The target shows what is right, by doing the operations one after
the other and undisturbed. Whatever it does under bad luck is compared with that.
"""
