package redfirst.record;

import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.Properties;
import java.util.Set;
import redfirst.util.Json;

/**
 * JSON lines to the Python side, over a loopback socket that opens on first use. Once it fails, messages are
 * dropped and questions get no answer, so the tests run as they would without the agent.
 */
public final class Channel {
    /** Of the messages. {@code VERSION} in protocol/server.py must equal it. */
    private static final int VERSION = 4;

    private final int port;
    private final String token;
    private final Set<String> reported = new HashSet<>();
    private OutputStream output;
    private BufferedReader input;
    private boolean broken;

    public Channel(Properties settings) {
        port = Integer.parseInt(settings.getProperty("port"));
        token = settings.getProperty("token");
    }

    /** Queues a message, given as its operation and then alternating keys and values. */
    public synchronized void send(String operation, Object... fields) {
        if (broken) {
            return;
        }
        try {
            if (output == null) {
                connect();
            }
            String line = "[\"" + operation + "\"," + Json.write(Json.object(fields)) + "]\n";
            output.write(line.getBytes(StandardCharsets.US_ASCII));
        } catch (IOException | SecurityException gone) {
            broken = true;
        }
    }

    public synchronized void flush() {
        try {
            if (output != null && !broken) {
                output.flush();
            }
        } catch (IOException gone) {
            broken = true;
        }
    }

    /** Returns the answer, or null if there is none. */
    public synchronized <T> T ask(String operation, Object... fields) {
        send(operation, fields);
        flush();
        try {
            String line = broken ? null : input.readLine();
            broken = line == null;
            return broken ? null : Json.<T>read(line);
        } catch (IOException gone) {
            broken = true;
            return null;
        }
    }

    /** Tells the user, once, of something that the agent could not do. */
    public synchronized void notice(String text) {
        if (reported.add(text)) {
            send("notice", "text", text);
            flush();
        }
    }

    private void connect() throws IOException {
        Socket socket = new Socket(Proxy.NO_PROXY);
        socket.connect(new InetSocketAddress(InetAddress.getByAddress(new byte[] {127, 0, 0, 1}), port));
        socket.setTcpNoDelay(true);
        input = new BufferedReader(new InputStreamReader(socket.getInputStream(), StandardCharsets.US_ASCII));
        output = new BufferedOutputStream(socket.getOutputStream(), 1 << 16);
        output.write((token + "\n" + VERSION + "\n").getBytes(StandardCharsets.US_ASCII));
        output.flush(); // The other side does not wait long for the token.
    }
}
