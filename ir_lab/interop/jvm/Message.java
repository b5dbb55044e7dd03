import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.*;

/** Named byte arrays, as java_message.py describes them. Numbers in arrays are big-endian. */
final class Message {
  private final Map<String, byte[]> parts = new HashMap<>();

  static Message read(DataInputStream in) throws IOException {
    var message = new Message();
    for (int left = in.readInt(); left > 0; left--) {
      var name = in.readUTF();
      var part = new byte[in.readInt()];
      in.readFully(part);
      message.parts.put(name, part);
    }
    return message;
  }

  void write(DataOutputStream out) throws IOException {
    out.writeInt(parts.size());
    for (var part : parts.entrySet()) {
      out.writeUTF(part.getKey());
      out.writeInt(part.getValue().length);
      out.write(part.getValue());
    }
    out.flush();
  }

  boolean has(String name) {
    return parts.containsKey(name);
  }

  byte[] bytes(String name) {
    return Objects.requireNonNull(parts.get(name), name);
  }

  String text(String name) {
    return new String(bytes(name), UTF_8);
  }

  int count(String name) {
    return Integer.parseInt(text(name));
  }

  float real(String name) {
    return Float.parseFloat(text(name));
  }

  int[] ints(String name) {
    var values = new int[bytes(name).length / 4];
    ByteBuffer.wrap(bytes(name)).asIntBuffer().get(values);
    return values;
  }

  List<String> strings(String name) {
    var strings = new ArrayList<String>();
    int start = 0;
    for (int size : ints(name + ".sizes")) {
      strings.add(new String(bytes(name), start, size, UTF_8));
      start += size;
    }
    return strings;
  }

  /** The strings, cut into groups whose sizes are under "NAME.counts". */
  List<List<String>> groups(String name) {
    var strings = strings(name);
    var groups = new ArrayList<List<String>>();
    int start = 0;
    for (int count : ints(name + ".counts")) groups.add(strings.subList(start, start += count));
    return groups;
  }

  Message with(String name, byte[] bytes) {
    parts.put(name, bytes);
    return this;
  }

  Message with(String name, Object value) {
    return with(name, value.toString().getBytes(UTF_8));
  }

  Message with(String name, int[] values) {
    var buffer = ByteBuffer.allocate(4 * values.length);
    buffer.asIntBuffer().put(values);
    return with(name, buffer.array());
  }

  Message with(String name, long[] values) {
    var buffer = ByteBuffer.allocate(8 * values.length);
    buffer.asLongBuffer().put(values);
    return with(name, buffer.array());
  }

  Message with(String name, List<String> strings) {
    var encoded = strings.stream().map(string -> string.getBytes(UTF_8)).toList();
    var sizes = encoded.stream().mapToInt(bytes -> bytes.length).toArray();
    var joined = ByteBuffer.allocate(Arrays.stream(sizes).sum());
    encoded.forEach(joined::put);
    return with(name, joined.array()).with(name + ".sizes", sizes);
  }
}
