package redfirst.util;

import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/** As much JSON as the agent and its Python side exchange: whole numbers only, and ASCII on the wire. */
public final class Json {
    private final String text;
    private int at;

    private Json(String text) {
        this.text = text;
    }

    /** Builds an object from alternating keys and values. */
    public static Map<String, Object> object(Object... pairs) {
        Map<String, Object> object = new LinkedHashMap<>();
        for (int i = 0; i < pairs.length; i += 2) {
            object.put((String) pairs[i], pairs[i + 1]);
        }
        return object;
    }

    public static String write(Object value) {
        StringBuilder out = new StringBuilder();
        write(value, out);
        return out.toString();
    }

    private static void write(Object value, StringBuilder out) {
        if (value instanceof String) {
            quote((String) value, out);
        } else if (value instanceof int[]) {
            out.append('[');
            for (int number : (int[]) value) {
                out.append(number).append(',');
            }
            close(out, ']');
        } else if (value instanceof Iterable) {
            out.append('[');
            for (Object item : (Iterable<?>) value) {
                write(item, out);
                out.append(',');
            }
            close(out, ']');
        } else if (value instanceof Map) {
            out.append('{');
            for (Map.Entry<?, ?> entry : ((Map<?, ?>) value).entrySet()) {
                quote(entry.getKey().toString(), out);
                write(entry.getValue(), out.append(':'));
                out.append(',');
            }
            close(out, '}');
        } else {
            out.append(value);
        }
    }

    private static void close(StringBuilder out, char bracket) {
        if (out.charAt(out.length() - 1) == ',') {
            out.setLength(out.length() - 1);
        }
        out.append(bracket);
    }

    private static void quote(String text, StringBuilder out) {
        out.append('"');
        for (int i = 0; i < text.length(); i++) {
            char c = text.charAt(i);
            if (c < ' ' || c > '~' || c == '"' || c == '\\') {
                out.append("\\u").append(Integer.toHexString(0x10000 | c), 1, 5);
            } else {
                out.append(c);
            }
        }
        out.append('"');
    }

    /** Reads JSON that has no spaces between its tokens. The caller knows the shape. */
    @SuppressWarnings("unchecked")
    public static <T> T read(String text) {
        return (T) new Json(text).value();
    }

    private Object value() {
        switch (text.charAt(at)) {
            case '"':
                return string();
            case '[':
                List<Object> list = new ArrayList<>();
                while (more(']')) {
                    list.add(value());
                }
                return list;
            case '{':
                Map<String, Object> object = new LinkedHashMap<>();
                while (more('}')) {
                    String key = string();
                    at++;
                    object.put(key, value());
                }
                return object;
            default:
                int start = at;
                while (at < text.length() && ",]}".indexOf(text.charAt(at)) < 0) {
                    at++;
                }
                String word = text.substring(start, at);
                if (word.equals("true") || word.equals("false")) {
                    return Boolean.valueOf(word);
                }
                return word.equals("null") ? null : Integer.valueOf(word);
        }
    }

    /** Steps over an opening bracket, a comma or the closing bracket, and says whether an item follows. */
    private boolean more(char closing) {
        if (text.charAt(at++) == closing) {
            return false;
        }
        if (text.charAt(at) == closing) {
            at++;
            return false;
        }
        return true;
    }

    private String string() {
        StringBuilder out = new StringBuilder();
        for (at++; text.charAt(at) != '"'; at++) {
            char c = text.charAt(at);
            if (c != '\\') {
                out.append(c);
            } else if (text.charAt(++at) == 'u') {
                out.append((char) Integer.parseInt(text.substring(at + 1, at + 5), 16));
                at += 4;
            } else {
                out.append("\"\\/\b\f\n\r\t".charAt("\"\\/bfnrt".indexOf(text.charAt(at))));
            }
        }
        at++;
        return out.toString();
    }
}
