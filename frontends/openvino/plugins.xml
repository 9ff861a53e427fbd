<!-- Some clients look for this file beside the library. Tercel's CPU device is built in, and no plugin is loaded. -->
<ie>
  <plugins>
    <plugin name="CPU" location="libopenvino_intel_cpu_plugin.so"/>
  </plugins>
</ie>
