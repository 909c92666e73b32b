package shop;

/** Amounts are in cents. */
public final class Price {
    private Price() {}

    public static long percent(long cents, int percent) {
        return rounded(cents * percent, 100);
    }

    /** Divides, rounding halves up. */
    static long rounded(long dividend, long divisor) {
        return (dividend + divisor / 2) / divisor;
    }

    public static String format(long cents) {
        return String.format("%d.%02d", cents / 100, cents % 100);
    }
}
