name: napari-virtual-histology
display_name: Virtual Histology
visibility: public
categories: [Image Processing, Visualization, Annotation, IO]
contributions:
  commands:
    - id: napari-virtual-histology.read
      title: Open with pixel size and channel names
      python_name: napari_virtual_histology.plugin.reader:get_reader
    - id: napari-virtual-histology.write
      title: Save as OME-TIFF, OME-Zarr or PNG
      python_name: napari_virtual_histology.plugin.writer:write_layers
    - id: napari-virtual-histology.sample_srs_brain
      title: SRS brain (phantom)
      python_name: napari_virtual_histology.plugin.samples.srs:srs_brain
    - id: napari-virtual-histology.sample_srs_brain_real
      title: SRS brain (real plane, downloads 3 MB)
      python_name: napari_virtual_histology.plugin.samples.srs:srs_brain_real
    - id: napari-virtual-histology.sample_srs_stack
      title: SRS z-stack (phantom)
      python_name: napari_virtual_histology.plugin.samples.stack:srs_stack
    - id: napari-virtual-histology.sample_srs_pair
      title: Virtual and true H&E (phantom)
      python_name: napari_virtual_histology.plugin.samples.pair:srs_pair
    - id: napari-virtual-histology.sample_oct_skin
      title: OCT skin (phantom)
      python_name: napari_virtual_histology.plugin.samples.oct:oct_skin
    - id: napari-virtual-histology.sample_barcode_specimen
      title: Optical barcode specimen (phantom)
      python_name: napari_virtual_histology.plugin.samples.barcode:barcode_specimen
    - id: napari-virtual-histology.stain
      title: Stain
      python_name: napari_virtual_histology.plugin.widgets.stain:StainWidget
    - id: napari-virtual-histology.unmix
      title: Unmix
      python_name: napari_virtual_histology.plugin.widgets.unmix:UnmixWidget
    - id: napari-virtual-histology.render
      title: Render
      python_name: napari_virtual_histology.plugin.widgets.render:RenderWidget
    - id: napari-virtual-histology.mosaic
      title: Mosaic
      python_name: napari_virtual_histology.plugin.widgets.mosaic:MosaicWidget
    - id: napari-virtual-histology.depth
      title: Depth compensation
      python_name: napari_virtual_histology.plugin.widgets.depth:DepthWidget
    - id: napari-virtual-histology.volume
      title: Volume
      python_name: napari_virtual_histology.plugin.widgets.volume:VolumeWidget
    - id: napari-virtual-histology.focus
      title: OCT focus stitching
      python_name: napari_virtual_histology.plugin.widgets.focus:FocusWidget
    - id: napari-virtual-histology.overview
      title: OCT overview
      python_name: napari_virtual_histology.plugin.widgets.overview:OverviewWidget
    - id: napari-virtual-histology.barcode
      title: Barcode alignment
      python_name: napari_virtual_histology.plugin.widgets.barcode:BarcodeWidget
    - id: napari-virtual-histology.train
      title: Train
      python_name: napari_virtual_histology.plugin.widgets.train:TrainWidget
    - id: napari-virtual-histology.compare
      title: Compare with real H&E
      python_name: napari_virtual_histology.plugin.widgets.compare:CompareWidget
    - id: napari-virtual-histology.explore
      title: Explore
      python_name: napari_virtual_histology.plugin.widgets.explore:ExploreWidget
    - id: napari-virtual-histology.study
      title: Reader study
      python_name: napari_virtual_histology.plugin.widgets.study:StudyWidget
  readers:
    - command: napari-virtual-histology.read
      accepts_directories: true
      filename_patterns: ["*.tif", "*.tiff", "*.btf", "*.dcm", "*MATL_Mosaic*.log", "*TileConfiguration*.txt", "*.png", "*.jpg", "*.jpeg", "*.oib", "*.oif", "*.svs", "*.lif", "*.oct", "*.zarr"]
  writers:
    - command: napari-virtual-histology.write
      display_name: Virtual Histology
      layer_types: ["image+"]
      filename_extensions: [.ome.tif, .ome.tiff, .tif, .tiff, .ome.zarr, .png]
  sample_data:
    - key: srs_brain
      display_name: SRS brain (phantom)
      command: napari-virtual-histology.sample_srs_brain
    - key: srs_brain_real
      display_name: SRS brain (real plane, downloads 3 MB)
      command: napari-virtual-histology.sample_srs_brain_real
    - key: srs_stack
      display_name: SRS z-stack (phantom)
      command: napari-virtual-histology.sample_srs_stack
    - key: srs_pair
      display_name: Virtual and true H&E (phantom)
      command: napari-virtual-histology.sample_srs_pair
    - key: oct_skin
      display_name: OCT skin (phantom)
      command: napari-virtual-histology.sample_oct_skin
    - key: barcode_specimen
      display_name: Optical barcode specimen (phantom)
      command: napari-virtual-histology.sample_barcode_specimen
  widgets:
    - command: napari-virtual-histology.stain
      display_name: Stain
    - command: napari-virtual-histology.unmix
      display_name: Unmix
    - command: napari-virtual-histology.render
      display_name: Render
    - command: napari-virtual-histology.mosaic
      display_name: Mosaic
    - command: napari-virtual-histology.depth
      display_name: Depth compensation
    - command: napari-virtual-histology.volume
      display_name: Volume
    - command: napari-virtual-histology.focus
      display_name: OCT focus stitching
    - command: napari-virtual-histology.overview
      display_name: OCT overview
    - command: napari-virtual-histology.barcode
      display_name: Barcode alignment
    - command: napari-virtual-histology.train
      display_name: Train
    - command: napari-virtual-histology.compare
      display_name: Compare with real H&E
    - command: napari-virtual-histology.explore
      display_name: Explore
    - command: napari-virtual-histology.study
      display_name: Reader study
  menus:
    napari/layers/data:
      - command: napari-virtual-histology.stain
      - command: napari-virtual-histology.train
    napari/layers/transform:
      - command: napari-virtual-histology.unmix
      - command: napari-virtual-histology.depth
    napari/layers/visualize:
      - command: napari-virtual-histology.render
      - command: napari-virtual-histology.volume
    napari/layers/register:
      - command: napari-virtual-histology.mosaic
      - command: napari-virtual-histology.focus
      - command: napari-virtual-histology.barcode
    napari/layers/measure:
      - command: napari-virtual-histology.overview
      - command: napari-virtual-histology.compare
      - command: napari-virtual-histology.explore
    napari/layers/annotate:
      - command: napari-virtual-histology.study
