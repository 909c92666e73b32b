package shop;

public final class Invoice {
    private static final int TAX_PERCENT = 19;

    private Invoice() {}

    public static String of(Cart cart) {
        long net = cart.total();
        return "Total: " + Price.format(net + Price.percent(net, TAX_PERCENT));
    }
}
