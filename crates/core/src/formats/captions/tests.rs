//! Tests of the caption readers on tables, JSON records and lists as people save them.

use super::*;
use crate::{files::Bytes, formats::recognise};

fn open(bytes: impl AsRef<[u8]>) -> Result<Captions> {
    open_as(Author::People.into(), bytes.as_ref())
}

fn open_as(wanted: Wanted, bytes: &[u8]) -> Result<Captions> {
    read_by(wanted, &Source::Memory(Bytes::new(bytes.to_vec())), recognise(bytes)?)
}

/// Each caption as `id: text`.
fn flat(captions: &Captions) -> Vec<String> {
    let lines = captions.images.iter().flat_map(|image| {
        image.references.iter().map(|reference| format!("{}: {}", image.id, reference.text()))
    });
    lines.collect()
}

const EXPECTED: [&str; 3] =
    ["dog.jpg: A dog, wet; it runs", "dog.jpg: \"Stop\" says a café's sign", "7.jpg: 2 cats"];

#[test]
fn every_way_of_saving_a_table_gives_the_same_captions() {
    let (dog, sign) = ("A dog, wet; it runs", "\"Stop\" says a café's sign");
    let clean = format!(
        "image,caption\ndog.jpg,\"{dog}\"\ndog.jpg,\"{}\"\n7.jpg,2 cats\n",
        sign.replace('"', "\"\"")
    );
    let forms = [
        clean.clone(),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace('\n', ",,\n,,,\n\n"),
        format!("2024,my photos\nExported on Monday\n\n{clean}"),
        clean.replace("\n7.jpg", "\nimage,caption\n7.jpg"),
        format!("image,caption\ndog.jpg,{dog}\ndog.jpg,{sign}\n7.jpg,2 cats"),
        format!("sep=;\nFile Name; CAPTION\ndog.jpg; {dog}\ndog.jpg; {sign}\n7.jpg; 2 cats"),
        format!(",Text,Image\n0,{dog},dog.jpg\n1,{sign},dog.jpg\n2,2 cats,7.jpg"),
        format!("dog.jpg#0\t{dog}\ndog.jpg#1\t{sign}\n7.jpg#0\t2 cats\n"),
        format!("dog.jpg,{dog}\ndog.jpg,{sign}\n7.jpg,2 cats\n"),
        format!(
            "image_name| comment_number| comment\ndog.jpg| 0| {dog}\ndog.jpg| 1| {sign}\n7.jpg| 0   2 cats\n"
        ),
        format!(
            "Image #,Image,Caption #,Caption\n1,dog.jpg,0,{dog}\n1,dog.jpg,1,{sign}\n2,7.jpg,0,2 cats"
        ),
        format!("image\tsentence\ttext\ndog.jpg\t0\t{dog}\ndog.jpg\t1\t{sign}\n7.jpg\t0\t2 cats"),
        format!("dog.jpg#0 {dog}\ndog.jpg#1 {sign}\n7.jpg#0 2 cats\n"),
        format!("dog.jpg#enc#0\t{dog}\ndog.jpg#enc#1\t{sign}\n7.jpg#zh-cn#0\t2 cats\n"),
        format!("image\tcaptions\ndog.jpg\t[{dog:?}, {sign:?}]\n7.jpg\t[\"2 cats\"]"),
        format!("dog.jpg\t['{dog}' '\"Stop\" says a caf\\xe9\\'s sign']\n7.jpg\t[u'2 cats', None]"),
        format!("{{\"dog.jpg\": [{dog:?}, {sign:?}], \"7.jpg\": \"2 cats\"}}"),
        format!(
            "{{\"dog.jpg\": [{{\"id\": 5, \"text\": {dog:?}}}, {{\"id\": 6, \"text\": {sign:?}}}], \"7.jpg\": [{{\"text\": \"2 cats\"}}]}}"
        ),
        format!(
            "{{\"licenses\": [{{\"id\": 1, \"name\": \"MIT\"}}], \"loss\": NaN, \"data\": [{{\"image\": \"dog.jpg\", \"sentences\": [{{\"raw\": {dog:?}}}, {{\"raw\": {sign:?}}}]}}, {{\"image\": \"7.jpg\", \"prompt\": \"2 cats\"}}]}}"
        ),
        format!(
            "{{\"annotations\": [{{\"image_id\": \"dog.jpg\", \"text\": [{dog:?}, {sign:?}]}}, {{\"image_id\": \"7.jpg\", \"text\": \"2 cats\"}}], \"images\": [{{\"id\": \"dog.jpg\"}}]}}"
        ),
        format!(
            r#"{{"image": ["dog.jpg", "dog.jpg", "7.jpg"], "text": [{dog:?}, {sign:?}, "2 cats"]}}"#
        ),
        format!(r#"{{"caption": {{"dog.jpg": [{dog:?}, {sign:?}], "7.jpg": "2 cats"}}}}"#),
        format!(
            r#"{{"columns": ["image", "text"], "index": [0, 1], "data": [["dog.jpg", [{dog:?}, {sign:?}]], ["7.jpg", "2 cats"]]}}"#
        ),
        format!("photo\tcaption 1\tcaption 2\ndog.jpg\t{dog}\t{sign}\n7.jpg\t2 cats\n"),
        format!(
            "{{\"file_name\": \"dog.jpg\", \"text\": [{dog:?}, {sign:?}]}}\n\n{{\"file_name\": \"7.jpg\", \"text\": \"2 cats\"}}"
        ),
        format!(
            "[{{\"image\": \"dog.jpg\", \"caption\": [{dog:?}, {sign:?}]}}, {{\"image\": \"7.jpg\", \"caption\": \"2 cats\"}}]"
        ),
    ];
    for form in forms {
        let utf16: Vec<_> = format!("\u{feff}{}", form.trim_start_matches('\u{feff}'))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        for bytes in [form.as_bytes(), &utf16] {
            let captions = open(bytes).unwrap_or_else(|error| panic!("{form}\n{error}"));
            assert_eq!(flat(&captions), EXPECTED, "{form}");
            assert_eq!(captions.warnings, [""; 0], "{form}");
        }
    }
}

#[test]
fn a_stray_quotation_mark_swallows_no_rows_but_a_quoted_line_break_is_kept() {
    let captions =
        open("image,caption\na.jpg,\"a sign\nb.jpg,a pipe of 3\"\nc.jpg,\"two\nlines\"\n").unwrap();
    assert_eq!(flat(&captions), ["a.jpg: \"a sign", "b.jpg: a pipe of 3\"", "c.jpg: two\nlines"]);
}

#[test]
fn what_is_unclear_is_refused_with_its_place() {
    let cases: [(&[u8], _); 13] = [
        (b"```json\n[{\"image\": \"a.jpg\", \"caption\": \"a dog\"}]\n```", "before the JSON, which starts on line 2"),
(b"image,label\na.jpg,dog", "line 1 has no caption key or column among `image`, `label`"),
(b"image,caption\na.jpg,a dog\0", "line 2 has a control character"),
(&[&b"1,8,"[..], &[b'A'; 200]].concat(), "base64 features"),
        (b"image,caption,author\na.jpg,a dog,Ann\nb.jpg,a dog, wet,Bo", "line 3 has 4 cells"),
        (b"image,caption\na.jpg,a dog\n,the same dog", "line 3 names no image"),
        (b"bild,ort,satz\na.jpg,Rom,ein Hund\nb.jpg,Bonn,ein Ball", "no known header"),
        (b"image,caption\na.jpg,a dog\nb.jpg,a caf\xe9", "line 3 is not UTF-8"),
        (b"image,caption,split\na.jpg,a dog,train\na.jpg,a pup,test", "line 3 gives image a.jpg a second split"),
        (b"1\t[{\"class\": \"dog\"}]", "no columns of images and captions"),
        (b"{\"image\": \"a.jpg\", \"text\": \"a dog\"}\n{\"image\": \"b.jpg\"}", "line 2 has no caption key or column among `image`"),
        (br#"{"images": [{"id": 1, "file_name": "a.jpg"}, {"id": 1, "file_name": "b.jpg"}], "annotations": [{"image_id": 1, "caption": "a"}]}"#, "listed twice"),
        (br#"{"images": [{"cocoid": 1, "split": "trian", "sentences": []}]}"#, "`trian`"),
    ];
    for (bytes, words) in cases {
        let error = open(bytes).err().expect(words).to_string();
        assert!(error.contains(words), "{error}");
    }
}

#[test]
fn what_is_left_out_is_reported() {
    let captions = open(
        "image,caption,comment\na.jpg,a dog,blurred\nthat runs\nb.jpg,,\nTotal,2\nc.jpg,a cat\n",
    )
    .unwrap();
    assert_eq!(flat(&captions), ["a.jpg: a dog", "c.jpg: a cat"]);
    let warnings = captions.warnings.join("\n");
    for words in ["`comment`", "skipped: line 3, line 5", "no caption at: line 4"] {
        assert!(warnings.contains(words), "{warnings}");
    }
}

#[test]
fn spellings_of_a_coco_id_are_one_image() {
    let ids = [
        "42",
        "42.0",
        "000000000042.jpg",
        "COCO_val2014_000000000042.jpg",
        "val2014/COCO_val2014_000000000042.jpg",
    ];
    let captions =
        open(format!("image,caption\n{}", ids.map(|id| format!("{id},a dog\n")).concat())).unwrap();
    assert_eq!(flat(&captions), ["42: a dog"; 5]);
}

#[test]
fn karpathys_tokens_and_splits_are_kept() {
    let json = r#"{"images": [{"filename": "x.jpg", "split": "restval", "sentences": [{"raw": "A t-shirt. ", "tokens": ["a", "tshirt"]}]}]}"#;
    let image = open(json).unwrap().images.remove(0);
    assert_eq!(
        json::gather(json::parse_stream(json.as_bytes()).unwrap(), Author::People).unwrap().images
            [0],
        image
    );
    assert_eq!((image.split, image.references[0].text()), (Some(Split::Train), "A t-shirt. "));
    assert_eq!(image.references[0].tokens().unwrap().collect::<Vec<_>>(), ["a", "tshirt"]);
    assert!(Reference::untokenised("a dog").unwrap().tokens().is_none());
}

#[test]
fn names_without_an_extension_need_no_header() {
    for separator in [" ", "\u{a0}", "\u{3000}", "\t", ",", "|"] {
        let text =
            format!("7_a{separator}a dog runs\n7_a{separator}a wet dog\n8_b{separator}a cat");
        assert_eq!(flat(&open(text).unwrap()), ["7_a: a dog runs", "7_a: a wet dog", "8_b: a cat"]);
    }
    assert_eq!(
        flat(&open("dog\ta dog runs\ncat\ta cat").unwrap()),
        ["dog: a dog runs", "cat: a cat"]
    );
    assert_eq!(
        flat(&open("my dog.jpg a dog\nb.png a cat").unwrap()),
        ["my dog.jpg: a dog", "b.png: a cat"]
    );
    for prose in
        ["2 dogs run", "Photos of my dog\nTaken in May", r#"{"name": "my set", "version": "2"}"#]
    {
        assert!(open(prose).is_err(), "{prose}");
    }
}

#[test]
fn flagged_captions_are_left_out_and_counted_in_every_layout() {
    let records = r#"[{"image_id": 1, "caption": "a dog", "is_rejected": false},
        {"image_id": 1, "caption": "spam", "is_rejected": true},
        {"image_id": 1, "caption": "too blurred", "is_precanned": 1}]"#;
    let table = "image_id,caption,is_precanned,is_rejected\n1,a dog,False,False\n1,spam,0,True\n1,blurred,1,0";
    for text in
        [records, &format!(r#"{{"images": [{{"id": 1}}], "annotations": {records}}}"#), table]
    {
        let captions = open(text).unwrap();
        assert_eq!(flat(&captions), ["1: a dog"]);
        assert_eq!(captions.warnings, ["2 captions flagged as precanned or rejected are left out"]);
    }
}

#[test]
fn ids_keep_their_spelling() {
    let ids = |text: &str| {
        let images = open(text).unwrap().images;
        serde_json::json!(images.iter().map(|image| &image.id).collect::<Vec<_>>()).to_string()
    };
    let coco = r#"{"images": [{"id": "007"}, {"id": "7"}, {"id": 8}],
        "annotations": [{"image_id": "8", "caption": "a"}]}"#;
    assert_eq!(ids(coco), r#"["007","7",8]"#);
    assert_eq!(ids("image_id,caption\n007,a dog\n8,a cat"), r#"["007",8]"#);
}

#[test]
fn a_json_file_is_known_by_its_keys_wherever_they_are() {
    let images = (0..20_000).map(|id| format!(r#"{{"id": {id}, "file_path": "{id}.jpg"}}"#));
    let images = images.collect::<Vec<_>>().join(", ");
    let cases = [
        (r#", "ix_to_word": {"1": "a"}"#, FileKind::TalkVocabulary),
        (r#", "annotations": [{"image_id": 1, "caption": "a"}]"#, FileKind::CocoCaptions),
        (r#", "annotations": [{"image_id": 1, "bbox": []}]"#, FileKind::CocoObjects),
        (r#", "annotations": [], "licenses": [{"id": 1, "name": "caption"}]"#, FileKind::ImageList),
    ];
    for (rest, kind) in cases {
        let json = format!(r#"{{"mean": NaN, "images": [{images}]{rest}}}"#);
        assert_eq!(recognise(json.as_bytes()).unwrap(), kind);
    }
}

#[test]
fn the_column_of_captions_is_settled_by_names_or_else_by_the_user() {
    use Author::*;
    // `None` is a refusal that names both columns.
    let cases = [
        (Model, ["caption", "blip2_caption"], None),
        (Model, ["caption", "text"], None),
        (Model, ["text", "answer"], None),
        (Model, ["pred_1", "pred_2"], None),
        (Model, ["blip", "git"], None),
        (Model, ["caption", "Model Prediction"], Some(1)),
        (Model, ["ground_truth", "caption"], Some(1)),
        (Model, ["reference", "llava"], Some(1)),
        (Model, ["prompt", "text"], Some(1)),
        (People, ["caption", "corrected"], None),
        (People, ["prompt", "summary"], None),
        (People, ["prompt", "response"], Some(1)),
        (People, ["question", "answer"], Some(1)),
        (People, ["caption", "prediction"], Some(0)),
        (People, ["caption", "notes"], Some(0)),
        (People, ["prompt", "negative_prompt"], Some(0)),
    ];
    let texts = ["a dog runs on the grass", "a cat sleeps on a sofa"];
    for (author, names, expected) in cases {
        let ([left, right], [dog, cat]) = (names, texts);
        for file in [
            format!("image,{left},{right}\na.jpg,{dog},{cat}"),
            format!(r#"{{"image": "a.jpg", "{left}": "{dog}", "{right}": "{cat}"}}"#),
            format!(r#"{{"a.jpg": {{"{left}": "{dog}", "{right}": "{cat}"}}}}"#),
        ] {
            let read = |column| open_as(Wanted { author, column }, file.as_bytes());
            match (read(None), expected) {
                (Ok(read), Some(at)) => assert_eq!(flat(&read), [format!("a.jpg: {}", texts[at])]),
                (Err(error), None) => {
                    assert_eq!(asks_for_column(&error), Some(author), "{error}");
                    assert!(names.iter().all(|name| error.cause().contains(name)), "{error}");
                }
                (outcome, _) => panic!("{file}: {:?}", outcome.map(|read| flat(&read))),
            }
            assert_eq!(flat(&read(Some(right)).unwrap()), [format!("a.jpg: {cat}")]);
            assert!(read(Some("absent")).err().unwrap().cause().contains("`absent`"), "{file}");
        }
    }
}

#[test]
fn a_missing_output_is_not_replaced_by_its_prompt() {
    let lines = r#"{"image": "a.jpg", "prompt": "Describe this image."}
        {"image": "b.jpg", "prompt": "Describe this image.", "response": "a cat"}"#;
    let captions = open(lines).unwrap();
    assert_eq!(flat(&captions), ["b.jpg: a cat"]);
    assert_eq!(captions.warnings, ["there is no caption at: line 1"]);
    let output = "image,Caption Generated\na,a dog on a lawn\nb,a cat on a sofa";
    assert!(open(output).err().unwrap().remedy().contains(crate::advice::NAME_CAPTION_COLUMN));
}

#[test]
fn names_dates_and_tags_are_no_rivals_of_a_caption() {
    let table = "image\tcaption\tcamera\ttaken\twd14\n\
                 a.jpg\ta dog\tCanon EOS 5D Mark\t2024-05-01 10:00\tdog, long hair, outdoors, day";
    assert_eq!(flat(&open(table).unwrap()), ["a.jpg: a dog"]);
    let guessed = open("image,summary\na.jpg,a dog on a lawn").unwrap();
    assert!(guessed.warnings[0].ends_with("taken from: `summary`"));
}

#[test]
fn a_column_without_a_title_is_never_joined_to_the_caption() {
    for delimiter in [",", ";", "\t"] {
        let table = "image,caption,,\na.jpg,a dog,check this,5\nb.jpg,a cat,,";
        let captions = open(table.replace(',', delimiter)).unwrap();
        assert_eq!(flat(&captions), ["a.jpg: a dog", "b.jpg: a cat"]);
        assert_eq!(captions.warnings, ["these have no title, and are not read: column 3"]);
    }
}

#[test]
fn a_workbooks_visible_sheets_and_nested_parquet_are_read() {
    let folder = boustro_ops::testing::project("tests/fixtures/faults/workbooks-and-parquet");
    let read = |name: &str| open(std::fs::read(folder.join(name)).unwrap()).unwrap();
    let book = read("sheets.xlsx");
    assert_eq!(flat(&book), ["7: a dog, \"wet\"\nb.jpg,runs", "9: a cat"]);
    assert_eq!([book.images[0].split, book.images[2].split], [Split::Train, Split::Val].map(Some));
    assert_eq!(
        book.warnings,
        [
            "in sheet `train`, there is no caption at: row 5",
            "in sheet `train`, these have no title, and are not read: column 4"
        ]
    );
    assert_eq!(
        flat(&read("nested.parquet")),
        ["dog.jpg: a dog", "dog.jpg: a pup", "cat.jpg: a cat"]
    );
    assert_eq!(flat(&read("zstandard.parquet")), flat(&read("nested.parquet")));
}

#[test]
fn an_opendocument_sheet_is_read_like_a_table() {
    use std::io::Write;

    let cell = |text: &str| {
        format!(
            r#"<table:table-cell office:value-type="string"><text:p>{text}</text:p></table:table-cell>"#
        )
    };
    let row = |cells: [&str; 2]| {
        // LibreOffice ends each row with a run of blank cells.
        let blanks = r#"<table:table-cell table:number-columns-repeated="1022"/>"#;
        format!("<table:table-row>{}{blanks}</table:table-row>", cells.map(cell).concat())
    };
    let captions = EXPECTED.map(|line| <[&str; 2]>::from(line.split_once(": ").unwrap()));
    let content = format!(
        r#"<office:document-content><office:body><office:spreadsheet><table:table table:name="Sheet1">{}{}</table:table></office:spreadsheet></office:body></office:document-content>"#,
        row(["image", "caption"]),
        captions.map(row).concat()
    );
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (name, text) in [
        ("mimetype", "application/vnd.oasis.opendocument.spreadsheet"),
        ("META-INF/manifest.xml", "<manifest:manifest/>"),
        ("content.xml", &content),
    ] {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(text.as_bytes()).unwrap();
    }
    assert_eq!(flat(&open(archive.finish().unwrap().into_inner()).unwrap()), EXPECTED);
}
