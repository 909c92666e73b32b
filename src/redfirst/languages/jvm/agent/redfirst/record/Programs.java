package redfirst.record;

import java.util.HashMap;
import java.util.Map;
import redfirst.boot.Probes;

/** The programs that tests start. While one lives, the Python side notes which of the project's files are opened. */
public final class Programs {
    private final Channel channel;
    /** By probe. The process is null while it starts, or if it never did. */
    private final Map<Integer, Process> living = new HashMap<>();
    private final ThreadLocal<Integer> starting = new ThreadLocal<>();

    public Programs(Channel channel) {
        this.channel = channel;
    }

    /** The probe of a program that is about to start, or of native code, which never ends. */
    int begin(boolean isNative) {
        int probe = Probes.reserve(1);
        channel.ask("program", "probe", probe, "is_native", isNative);
        if (!isNative) {
            starting.set(probe);
            synchronized (this) {
                living.put(probe, null);
            }
        }
        return probe;
    }

    public synchronized void started(Process process) {
        if (starting.get() != null) {
            living.put(starting.get(), process);
            starting.remove();
        }
    }

    void reportEnded() {
        Map<Integer, Process> known;
        synchronized (this) {
            if (living.isEmpty()) {
                return;
            }
            known = new HashMap<>(living);
        }
        for (Map.Entry<Integer, Process> each : known.entrySet()) {
            if (each.getValue() == null || !each.getValue().isAlive()) {
                channel.send("program_ended", "probe", each.getKey());
                synchronized (this) {
                    living.remove(each.getKey());
                }
            }
        }
    }
}
