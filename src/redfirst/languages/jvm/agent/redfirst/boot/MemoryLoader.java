package redfirst.boot;

import java.io.DataInputStream;
import java.io.IOException;
import java.util.Collections;
import java.util.HashMap;
import java.util.Map;
import java.util.zip.ZipEntry;
import java.util.zip.ZipFile;

/**
 * Loads the agent's own classes from a copy in memory. The agent hears of each read from a jar while that jar is
 * locked, so two threads that loaded its classes from one could wait for each other for ever.
 */
final class MemoryLoader extends ClassLoader {
    private static final String ENDING = ".class";

    static {
        registerAsParallelCapable();
    }

    private final Map<String, byte[]> classes = new HashMap<>();

    MemoryLoader(String jar, ClassLoader parent) throws IOException {
        super(parent);
        try (ZipFile zip = new ZipFile(jar)) {
            for (ZipEntry entry : Collections.list(zip.entries())) {
                String path = entry.getName();
                if (path.endsWith(ENDING)) {
                    byte[] bytes = new byte[(int) entry.getSize()];
                    new DataInputStream(zip.getInputStream(entry)).readFully(bytes);
                    classes.put(path.substring(0, path.length() - ENDING.length()).replace('/', '.'), bytes);
                }
            }
        }
    }

    @Override
    protected Class<?> findClass(String name) throws ClassNotFoundException {
        byte[] bytes = classes.get(name);
        if (bytes == null) {
            throw new ClassNotFoundException(name);
        }
        return defineClass(name, bytes, 0, bytes.length);
    }
}
